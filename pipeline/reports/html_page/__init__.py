"""One HTML file that opens offline. Charts are inline SVG, and one small script sorts tables."""

import base64
import hashlib
from dataclasses import replace
from functools import partial
from importlib.resources import files

import jinja2
from markupsafe import Markup

from pipeline.analysis import Analysis
from pipeline.formats.redaction import Redactor
from pipeline.model.explanation import Explanation
from pipeline.model.run import Run
from pipeline.reports import (
    digests,
    explanation,
    flame,
    history_rows,
    matrix,
    overview,
    parts,
    phrases,
    repeat_commands,
    sections,
    withheld,
)
from pipeline.reports.html_page import (
    canvas,
    changes,
    commits,
    headline,
    heat_map,
    levels,
    timelines,
)
from pipeline.reports.html_page.looks import looks_of

_MOST_CHARTED = 48


def render(run: Run, analysis: Analysis) -> str:
    explained = (each.cell for each in run.explanations)
    traced = (point.cell for point in run.history.points) if run.history else ()
    name, looks = phrases.CellNames(analysis, [*explained, *traced]), looks_of(run)
    figures = [f for f in analysis.figures if not f.within]
    comparisons = [c for c in analysis.comparisons if not c.within]
    # The hundreds of cases in named groups cannot each have a chart.
    charted = [f for f in figures if not f.group or len(figures) <= _MOST_CHARTED]
    several_threads = len({f.threads for f in figures if f.rounds}) > 1
    is_matrix = levels.is_build_matrix(run, charted)
    script = _shipped("sorting.js")
    # It learns the run's credentials first, and then takes them out wherever they turn up.
    steps = repeat_commands.steps(run, redactor := Redactor())
    redactor.json([[list(each.options), each.variables, each.build] for each in run.variants])
    with canvas.opened() as sheet:
        page = _template(redactor).render(
            run=run,
            analysis=analysis,
            name=name,
            looks=looks,
            sheet=sheet,
            steps=steps,
            style=Markup(_shipped("page.css")),
            script=Markup(script),
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            headline=headline.sentences(run, analysis),
            comparisons=comparisons,
            overviews=overview.overviews(analysis)
            if analysis.groups or overview.is_table(analysis)
            else [],
            changes=changes.charts(sheet, comparisons, looks, name, run.stopping.margin_pct),
            curves=levels.against_threads(sheet, charted, looks, name),
            rates=levels.against_rates(sheet, figures, looks, name),
            grids=list(matrix.grids(run, analysis, figures)) if several_threads else [],
            bars=levels.bars(sheet, charted, looks, name) if is_matrix else [],
            timelines=timelines.charts(sheet, run, looks, name),
            history=commits.charts(sheet, run.history) if run.history else [],
            explanations=[(each, _flame(each, redactor)) for each in run.explanations],
        )
    return page.rstrip() + "\n"


def _flame(found: Explanation, redactor: Redactor) -> Markup:
    baseline, candidate = redactor.json([found.baseline, found.candidate])
    return Markup(flame.svg(replace(found, baseline=baseline, candidate=candidate)))


def _shipped(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")


def _template(redactor: Redactor) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_shipped),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=partial(_readable, redactor),
        # Folding constants takes longer than the one rendering gains by it.
        optimized=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        digests=digests,
        explanation=explanation,
        history_rows=history_rows,
        matrix=matrix,
        overview=overview,
        shade=heat_map.shade,
        parts=parts,
        sections=sections,
        phrases=phrases,
        withheld=withheld,
    )
    return environment.get_template("page.html.j2")


def _readable(redactor: Redactor, value: object) -> object:
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    # Control characters in a label could reorder the text around it, or be no UTF-8 at all.
    if not value.isprintable():
        value = "".join(c if c.isprintable() or c == "\n" else " " for c in value)
    return redactor.text(value, learn=False)
