// The client connects again after any failure, but remembers that it has posted a receive. That
// receive went with the old QP, so no answer ever arrives.
#include <unistd.h>

#include "link.h"

namespace {

bool AskUntilAnswered(const char* host, bool is_mended) {
  bool has_receive = false;
  for (uint64_t answered = 0; answered < 3; usleep(500'000)) {
    const std::unique_ptr<example::Link> link = example::Link::Connect(host);
    if (is_mended) has_receive = false;
    while (link && answered < 3) {
      if (!has_receive) has_receive = link->PostReceive();
      if (!link->Send(answered) || !link->AwaitReceive()) break;
      has_receive = false;
      ++answered;
    }
  }
  return true;
}

}  // namespace

int main(int count, char** words) {
  return example::Main(count, words, example::Echo, AskUntilAnswered);
}
