/* A program of one version of DAT, linked to a library that uses the other. */
#include "transfer.h"

int main(int argc, char** argv) {
  EXPECT(argc == 2);
  for (int round = 0; round < 2; ++round) {
    linked_dat1(NULL, argv[1]);
    linked_dat2(NULL, argv[1]);
  }
  return 0;
}
