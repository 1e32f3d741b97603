# Tests of the Ascend libraries, through their C interface.
