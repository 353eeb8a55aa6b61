// Where and when a service thread runs.
#pragma once

namespace support {

// A thread inherits the CPUs and the class of its maker, which may be about to spin until the
// thread has done something. This lets the calling thread use every CPU of its cpuset, and go before
// its maker. What the kernel refuses stays as it was.
void get_out_of_makers_way();

}  // namespace support
