// In checked mode, the host touching what it may not is a segmentation fault. This explains it.

#pragma once

namespace stridewise::ascend {

/// From now on such a fault prints its cause and aborts. Other faults go to the previous handler.
void explain_host_faults();

}  // namespace stridewise::ascend
