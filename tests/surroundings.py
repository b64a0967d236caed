"""The variables of a developer's shell or a CI job that a command under test must not see."""

import os

_PREFIXES = (
    # A real lab and cloud account.
    *("CHECKFARM_", "AWS_"),
    # A CI service, which a command would post to, and take its branch from.
    *("GITHUB_", "GH_", "CI_", "BITRISE", "BUILDKITE_", "CIRCLE_"),
)
# Under a git hook, the last three would point a test's own repository at this one.
_NAMES = ("CI", "GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")


def forget_surroundings():
    for name in [name for name in os.environ if name.startswith(_PREFIXES) or name in _NAMES]:
        del os.environ[name]
