// A lock that is free is taken with no system call. These offer the schedule a switch there, and
// leave the locking itself to libc.
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>

#include "programs/preload/rdma/hook.h"
#include "programs/preload/time/threads.h"

namespace weft::lockstep {
namespace {

void OfferSwitch() {
  if (schedule.switches_at_locks || current->points_after_timeout > 0)
    SwitchPointOutsideTrap(kSwitchPointCost);
}

int ThenOfferSwitch(int result) {
  OfferSwitch();
  return result;
}

}  // namespace

WEFT_HOOK(int, pthread_mutex_lock, (pthread_mutex_t * mutex)) {
  OfferSwitch();
  current->wanted_mutex = mutex;
  const int error = WEFT_NEXT(pthread_mutex_lock)(mutex);
  current->wanted_mutex = nullptr;
  return error;
}

WEFT_HOOK(int, pthread_mutex_unlock, (pthread_mutex_t * mutex)) {
  return ThenOfferSwitch(WEFT_NEXT(pthread_mutex_unlock)(mutex));
}

WEFT_HOOK(int, pthread_rwlock_rdlock, (pthread_rwlock_t * lock)) {
  OfferSwitch();
  return WEFT_NEXT(pthread_rwlock_rdlock)(lock);
}

WEFT_HOOK(int, pthread_rwlock_wrlock, (pthread_rwlock_t * lock)) {
  OfferSwitch();
  return WEFT_NEXT(pthread_rwlock_wrlock)(lock);
}

WEFT_HOOK(int, pthread_rwlock_unlock, (pthread_rwlock_t * lock)) {
  return ThenOfferSwitch(WEFT_NEXT(pthread_rwlock_unlock)(lock));
}

WEFT_HOOK(int, sem_post, (sem_t * semaphore)) {
  return ThenOfferSwitch(WEFT_NEXT(sem_post)(semaphore));
}

// The holder is parked, so spinning would never end.
WEFT_HOOK(int, pthread_spin_lock, (pthread_spinlock_t * lock)) {
  OfferSwitch();
  while (pthread_spin_trylock(lock) != 0) sched_yield();
  return 0;
}

}  // namespace weft::lockstep
