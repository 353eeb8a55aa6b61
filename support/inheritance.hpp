// Keeps descriptors from a forked child that does not exec. A child that held a connection's
// descriptor would hide its parent's death from the peer, and keep its ports taken.
#pragma once

namespace support {

// From now on, a forked child closes what is withheld. For a library whose objects a child never
// uses or destroys. Call it once, before registering a fork handler whose lock guards descriptors.
void withhold_descriptors_from_children();

// After opening `fd`, and before closing it. Both do nothing until the call above.
void withhold(int fd);
void stop_withholding(int fd);

// Why a child cannot open an IA.
inline constexpr const char* kForkedDuringOpen =
    "this process was forked while another thread was opening an IA, so it can open none; fork "
    "after that open has returned, or call exec";

}  // namespace support
