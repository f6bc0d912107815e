// One thread of the server answers, and another ends the session when the client disconnects. The
// first lets go of the lock while it sends, and then takes the session to be still there.
#include <cassert>
#include <mutex>
#include <thread>

#include "link.h"

namespace {

struct Session {
  uint64_t answers = 0;
};

bool Serve(bool is_mended) {
  const std::unique_ptr<example::Link> link = example::Link::Accept(example::Listen());
  if (!link || !link->Await(RDMA_CM_EVENT_ESTABLISHED)) return false;
  std::mutex mutex;
  auto session = std::make_unique<Session>();
  const std::jthread events([&] {
    link->Await(RDMA_CM_EVENT_DISCONNECTED);
    const std::lock_guard lock(mutex);
    session.reset();
  });

  if (!link->AwaitReceive()) return false;
  std::unique_lock lock(mutex);
  if (!session) return false;
  lock.unlock();
  const bool is_sent = link->Send(link->in());
  lock.lock();
  if (is_mended && !session) return is_sent;
  assert(session != nullptr);
  ++session->answers;
  return is_sent;
}

}  // namespace

int main(int count, char** words) { return example::Main(count, words, Serve, example::AskOnce); }
