// The suite is linked twice: to libdat2, and to through_dat1/, which makes each call that DAT 1.2
// has through libdat.so.1. There, the cases tagged [dat2] are left out.
#pragma once

namespace conformance {

extern const bool kThroughDat1;

}  // namespace conformance
