// The client's send has completed, so it takes an answer to be certain. If the server gives up, or
// dies, nothing ever completes the receive.
#include "link.h"

namespace {

bool Ask(const char* host, bool is_mended) {
  const std::unique_ptr<example::Link> link = example::Link::Connect(host);
  return link && link->PostReceive() && link->Send(1) &&
         link->AwaitReceive(is_mended ? example::kPatienceMs : example::kForever);
}

}  // namespace

int main(int count, char** words) { return example::Main(count, words, example::Echo, Ask); }
