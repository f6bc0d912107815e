// What the library knows of the program's descriptors. All are real, and no call on one may wait in
// the kernel: a thread tries, and if it must wait, blocks here until epoll reports a change.
#pragma once

#include <poll.h>

#include <cstdint>
#include <span>

namespace weft::lockstep {

enum class Kind : uint8_t {
  kUnknown,  // Not looked at yet.
  kFile,     // It never waits.
  kPipe,     // Or anything else that can wait and is no socket.
  kSocket,
  kServer,   // A connection to `weft`.
  kOutput,   // The pipe that standard output and error began as.
  kRandom,   // /dev/urandom and /dev/random.
  kSignals,  // A signalfd, which is an eventfd that is readable while a signal is pending.
};

// An IPv4 address and port, in host order.
struct Endpoint {
  uint32_t address = 0;
  uint16_t port = 0;
};

struct Descriptor {
  Kind kind = Kind::kUnknown;
  bool awaits_reply = false;
  uint32_t watched_events = 0;
  uint64_t signals = 0;

  // Of a TCP or UDP socket, for which a local one stands.
  uint16_t family = 0;
  bool is_datagram = false;
  bool is_ipv6_only = false;
  bool is_bound = false;
  bool is_broken = false;  // A write to it fails.
  Endpoint peer;           // Of a connected UDP socket.
};

// One that is not open is a kFile, so that the kernel reports the mistake.
Descriptor& DescriptorOf(int number);
bool IsNonblocking(int number);

// Has a change in any of them wake the threads that wait for it, and those that poll.
void WatchDescriptors(std::span<const pollfd> wanted);
// False if none has changed.
bool WakeWaitersOfChangedDescriptors();

void AddToEventDescriptor(int number, uint64_t count);
void DrainEventDescriptor(int number);
void AnnounceSignalToDescriptors(int signal);

// Keeps the file of a call that waits, as the kernel does, if another thread closes its number.
class DescriptorInUse {
 public:
  DescriptorInUse(int number, int16_t events);
  DescriptorInUse(const DescriptorInUse&) = delete;
  DescriptorInUse& operator=(const DescriptorInUse&) = delete;
  ~DescriptorInUse();

  int number() const { return wanted_.fd; }
  // After a try has failed with EAGAIN. Returns 0 to try again, or else the call's result.
  int64_t Await(bool may_wait = true);

 private:
  const int given_;
  pollfd wanted_;
  int64_t deadline_ = -1;
};

}  // namespace weft::lockstep
