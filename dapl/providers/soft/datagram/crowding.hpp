// How full the process's table of descriptors is, whoever has filled it.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>

namespace dapl::soft::datagram {

enum class Crowding : std::uint8_t {
  Roomy,
  Crowded,   // half of ulimit -n is in use: a new carrier takes the place of an old one
  Overfull,  // five eighths: only a few handshakes go on at a time
};

Crowding measure_crowding();
// Calls take descriptors before they can be turned away, and keep them until their callers have
// heard. So between two there is this pause, which grows from nothing as an overfull table fills.
std::chrono::microseconds pause_between_calls();
// About how many are open beyond half of ulimit -n.
std::size_t count_excess_descriptors();
// However full the table is, there may be so many handshakes of each kind.
std::size_t few_handshakes();
// How many carriers a hub keeps even if it is crowded.
std::size_t fewest_carriers();
bool is_lack_of_descriptors(const std::exception& error);

}  // namespace dapl::soft::datagram
