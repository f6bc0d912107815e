// The client waits a millisecond, which is a thousand times what a send takes, and not for the
// send's completion. If the adapter gets to a send late, it finds the next number in the buffer.
#include <unistd.h>

#include <cassert>

#include "link.h"

namespace {

constexpr uint64_t kMessages = 6;

bool Serve(bool /*is_mended*/) {
  const std::unique_ptr<example::Link> link = example::Link::Accept(example::Listen());
  for (uint64_t last = 0; last < kMessages;) {
    if (!link || !link->AwaitReceive()) return false;
    assert(link->in() == last + 1);
    last = link->in();
    link->PostReceive();
  }
  return true;
}

bool Count(const char* host, bool is_mended) {
  const std::unique_ptr<example::Link> link = example::Link::Connect(host);
  for (uint64_t number = 1; link && number <= kMessages; ++number) {
    link->out() = number;
    if (!link->PostSend() || (is_mended && !link->AwaitSend())) return false;
    usleep(1000);
  }
  return link && link->Await(RDMA_CM_EVENT_DISCONNECTED);
}

}  // namespace

int main(int count, char** words) { return example::Main(count, words, Serve, Count); }
