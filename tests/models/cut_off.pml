/* A write to shared pages in dapl/providers/soft/shm: if it reports success, it is in the pages that
 * dat_lmr_free keeps, although that call does not wait for a stopped writer.
 */
#define ERASED 0
#define TARGET 1
#define PAGES 2
#define STOPPED 3 /* the writer's state in /proc */
#define LOCATIONS 4
#define HISTORY 5
#include "memory.pml"

#define WRITER 0
#define OWNER 1
#define HELD 1
#define CUT_OFF 2

bool succeeded, kept;

/* The scheduler fences a thread that it wakes. */
inline perhaps_stopped() {
  if
  :: !was_stopped ->
    was_stopped = true;
    store(WRITER, STOPPED, RELEASE, 1);
    store(WRITER, STOPPED, RELAXED, 0);
    full_fence(WRITER)
  :: skip
  fi
}

active proctype writer() {
  byte word;
  bool was_stopped;
  store(WRITER, TARGET, RELEASE, HELD);
  perhaps_stopped();
  full_fence(WRITER);
  load(WRITER, ERASED, ACQUIRE, word);
  perhaps_stopped();
  if
  :: !word ->
    store(WRITER, PAGES, RELEASE, 1);
    perhaps_stopped();
#ifndef BROKEN_NO_LOOK
    load(WRITER, TARGET, RELAXED, word);
#endif
    succeeded = word != CUT_OFF
  :: else
  fi;
  perhaps_stopped();
  store(WRITER, TARGET, RELEASE, 0)
}

active proctype owner() {
  byte busy, stopped;
  store(OWNER, ERASED, RELAXED, 1);
  full_fence(OWNER);
  load(OWNER, TARGET, ACQUIRE, busy);
  atomic {
    if
    :: busy && latest(TARGET) == HELD -> exchange(OWNER, TARGET, CUT_OFF, busy)
    :: else
    fi
  };
  do
  :: busy && !stopped -> load(OWNER, STOPPED, SEQ_CST, stopped); load(OWNER, TARGET, ACQUIRE, busy)
  :: else -> break
  od;
  load(OWNER, PAGES, RELAXED, kept);
  timeout; /* the writer has ended */
  assert(!succeeded || kept)
}
