// The server sets up its session when it is told ESTABLISHED. But the client is established one
// message earlier, so if the RTU is lost, its data comes first.
#include <cassert>

#include "link.h"

namespace {

struct Session {
  uint64_t total = 0;
};

bool Serve(bool is_mended) {
  const std::unique_ptr<example::Link> link = example::Link::Accept(example::Listen());
  if (!link) return false;
  std::unique_ptr<Session> session = is_mended ? std::make_unique<Session>() : nullptr;
  if (!link->AwaitReceive()) return false;
  if (link->Await(RDMA_CM_EVENT_ESTABLISHED, 1) && !session) session = std::make_unique<Session>();
  assert(session != nullptr);
  session->total += link->in();
  return link->Send(session->total);
}

}  // namespace

int main(int count, char** words) { return example::Main(count, words, Serve, example::AskOnce); }
