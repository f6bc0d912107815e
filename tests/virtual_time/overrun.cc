// A threaded program for AddressSanitizer. With an argument, it writes past the end of a buffer.
#include <unistd.h>

#include <cstdlib>
#include <thread>

int main(int count, char** /*words*/) {
  std::thread([count] {
    auto* bytes = static_cast<char*>(std::malloc(8));
    sleep(1);
    bytes[6 + count] = 1;
    std::free(bytes);
  }).join();
}
