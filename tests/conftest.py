import sys

from running import ROOT

# For `corpus` and `samples`. It goes last, so that it does not hide the wheel that `make test` tests.
sys.path.append(str(ROOT))
