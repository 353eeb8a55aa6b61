/* Loans of the lock in support/lock_loans.cpp: the borrower and a contender are never inside at once,
 * and each sees what the other wrote. The inlines have the names of the functions that they stand for.
 * The queue of contenders is left out, so a contender gets the lock only when it is free or lent.
 */
#define STATE 0
#define BORROWING 1
#define DATA 2 /* counts the calls */
#define LOCATIONS 3
#define HISTORY 16
#include "memory.pml"

#define BORROWER 0
#define CONTENDER 1
#define FREE 0
#define HELD 1
#define LENT 2
#define RECALLED 3

byte inside, calls;

/* As in the code, it only acquires. A failure reads the latest value, which the callers drop. */
inline compare_exchange(t, expected, new, done) {
  d_step {
    done = expected;
    if
    :: done ->
      chosen = memory[STATE].newest;
      observe(t, STATE, ACQUIRE, word);
      append(t, STATE, RELAXED, new);
      join(memory[STATE].released[chosen + 1], memory[STATE].released[chosen]);
      chosen = 0;
      word = 0;
      forget()
    :: else
    fi
  }
}

inline work(t) {
  d_step { inside++; assert(inside == 1) };
  load(t, DATA, RELAXED, word);
  d_step { assert(word == calls); calls++; word = 0 };
  store(t, DATA, RELAXED, calls);
  inside--
}

inline try_borrow() {
  store(BORROWER, BORROWING, RELAXED, 1);
#ifdef BROKEN_NO_SECOND_LOOK
  word = LENT;
#else
  load(BORROWER, STATE, ACQUIRE, word);
#endif
  d_step { got = word == LENT; word = 0 };
  if
  :: !got -> store(BORROWER, BORROWING, RELEASE, 0)
  :: else
  fi
}

inline unlock_brief() {
#ifdef BROKEN_RELAXED_LEAVING
  store(BORROWER, BORROWING, RELAXED, 0)
#else
  store(BORROWER, BORROWING, RELEASE, 0)
#endif
}

inline lend_if_earned() {
  if
  :: store(BORROWER, STATE, RELEASE, LENT); named = true
  :: store(BORROWER, STATE, RELEASE, FREE); named = false
  fi
}

active proctype borrower() {
  byte word, round;
  bool got, named;
  for (round : 1 .. 4) {
    if
    :: named -> try_borrow()
    :: got = false /* another kind of call */
    fi;
    if
    :: got -> work(BORROWER); unlock_brief()
    :: else ->
      /* try_lock() or end_own_loan() */
      compare_exchange(BORROWER, latest(STATE) != HELD, HELD, got);
      if
      :: got -> work(BORROWER); lend_if_earned()
      :: else
      fi
    fi
  }
}

/* membarrier(2): the other thread passes through a full fence, wherever it is. */
inline fence_all_threads() {
  full_fence(CONTENDER);
#ifndef BROKEN_NO_MEMBARRIER
  full_fence(BORROWER);
#endif
  full_fence(CONTENDER)
}

inline take_from_borrower() {
  fence_all_threads();
  load(CONTENDER, BORROWING, ACQUIRE, word);
  if
  :: word -> word = 0; got = false
#ifdef BROKEN_TAKES_ANY_LOAN
  :: else -> compare_exchange(CONTENDER, latest(STATE) >= LENT, HELD, got)
#else
  :: else -> compare_exchange(CONTENDER, latest(STATE) == RECALLED, HELD, got)
#endif
  fi
}

active proctype contender() {
  byte word, round;
  bool got;
  for (round : 1 .. 2) {
    compare_exchange(CONTENDER, latest(STATE) == LENT, RECALLED, got);
    if
    :: latest(STATE) == RECALLED -> take_from_borrower()
    :: else -> compare_exchange(CONTENDER, latest(STATE) == FREE, HELD, got)
    fi;
    if
    :: got -> work(CONTENDER); store(CONTENDER, STATE, RELEASE, FREE)
    :: else
    fi
  }
}
