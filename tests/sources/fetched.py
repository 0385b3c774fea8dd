from pipeline import sources
from tests import projects
from tests.support import Said


def fetch(location, rev=None, patch=None, said=None):
    source, _ = sources.choose(str(location), rev_given=rev is not None)
    return sources.fetch(source, rev, patch, said or Said())


def contents(location, rev=None, patch=None, said=None):
    return projects.read(sources.unpack(fetch(location, rev, patch, said)))
