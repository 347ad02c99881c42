"""Small JITs that know their own right answers, and the checks of jitsrc against them.

The programs are in tests/programs/jits. To run one case by hand, from tests/:

    python -m jits patch:atomic            # see --help
"""
