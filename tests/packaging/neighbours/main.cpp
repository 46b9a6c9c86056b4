// A program that uses another library before and after vlm. It takes the C example's arguments.

#include <cstdio>

#include "neighbour.h"

/// The C example's main().
extern "C" int ask(int argc, char** argv);

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const bool worked_before = neighbour_works(argv[2]);
  const int status = ask(argc, argv);
  if (worked_before && neighbour_works(argv[2])) return status;
  std::fputs("the other library failed\n", stderr);
  return 1;
}
