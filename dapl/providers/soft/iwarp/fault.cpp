#include "dapl/providers/soft/iwarp/fault.hpp"

#include <cstdio>

namespace dapl::soft::iwarp {
namespace {

const char* fault_text(Fault fault) {
  switch (fault) {
    case Fault::LocalFailure: return "a failure of its own";
    case Fault::InvalidKey:
    case Fault::TaggedInvalidKey: return "an invalid RMR context";
    case Fault::OutOfBounds:
    case Fault::TaggedOutOfBounds: return "an access outside the registered memory";
    case Fault::NoRight: return "an access without the privilege for it";
    case Fault::ForeignKey:
    case Fault::TaggedForeignKey: return "an RMR context of another protection zone or endpoint";
    case Fault::CannotInvalidate: return "an RMR context that a send cannot invalidate";
    case Fault::RdmapVersion: return "an unknown RDMAP version";
    case Fault::UnexpectedOpcode: return "an unexpected opcode";
    case Fault::BadRequest: return "an invalid request";
    case Fault::BufferFailure: return "a buffer that is no longer registered";
    case Fault::TaggedVersion:
    case Fault::UntaggedVersion: return "an unknown DDP version";
    case Fault::InvalidQueue: return "an invalid queue number";
    case Fault::NoBuffer: return "a message for which no receive was posted";
    case Fault::InvalidSequence: return "a message out of sequence";
    case Fault::InvalidOffset: return "an invalid message offset";
    case Fault::TooLong: return "a message longer than its buffer";
    case Fault::BadCrc: return "a wrong CRC";
    case Fault::BadLength: return "a frame length that does not fit its header";
  }
  return "an error";
}

}  // namespace

Cause::Cause(const char* lead, Fault fault) {
  std::snprintf(text_.data(), text_.size(), "%s %s (iWARP Terminate 0x%04x)", lead,
                fault_text(fault), static_cast<unsigned>(fault));
}

}  // namespace dapl::soft::iwarp
