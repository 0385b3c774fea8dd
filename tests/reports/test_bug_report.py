from pipeline.model.reproduction import Outcome, Reproduction
from pipeline.model.run import VariantFacts
from pipeline.reports import bug_report


def side(version, milliseconds):
    variant = VariantFacts(f"/home/ada/{version}", "mysql", version)
    return Outcome(variant, ("--plugin-dir=/home/ada/plugins",), milliseconds, "", "")


def test_a_bug_report_names_the_first_bad_release_and_no_folder_of_its_writer():
    found = Reproduction(
        run="r",
        case="c",
        verdict="slower",
        sql="SELECT 1;\n",
        statement="SELECT 1",
        baseline=side("5.7.20", 1),
        candidate=side("8.0.30", 3),
        is_verified=True,
        run_factor=3,
        factor=3,
        original_length=8,
        has_real_data=False,
        could_try_real_data=False,
        machine="2 cores",
        culprit="/home/ada/8.0.30 is the first bad release.",
        cure=None,
    )
    written = bug_report.files(found)
    assert "\n8.0.30 is the first bad release." in written["report.md"]
    assert "ada" not in "".join(written.values())
