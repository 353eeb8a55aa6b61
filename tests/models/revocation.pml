/* Revocation in dapl/providers/soft/shm: a copy by the kernel reaches only the region of its key,
 * and nothing of it lands once dat_lmr_free has returned, although the copier may be stopped and
 * continued part-way. The inlines have the names of the functions that they stand for.
 * Each connection has a record of its own; copying.pml shows that the owner finds it.
 */
#define KEY 0     /* two entries of the table: the key's first, and the one that it moves to */
#define GRANT 2   /* of each: 0 for the region, 1 for another */
#define MASK 4    /* the entry that the key selects */
#define TARGET 5
#define IOV_LEN 6
#define REGION 7
#define STOPPED 8 /* the copier's state in /proc */
#define LOCATIONS 9
#define HISTORY 5
#include "memory.pml"

#define COPIER 0
#define OWNER 1
#define OUR_KEY 1
#define OTHER_KEY 2
#define COPIES 2

bool registered, freed;

/* A stop takes hold only outside the kernel's copy. The scheduler fences a thread that it wakes. */
inline perhaps_stopped() {
  if
  :: !was_stopped ->
    was_stopped = true;
    store(COPIER, STOPPED, RELEASE, 1);
    store(COPIER, STOPPED, RELAXED, 0);
    full_fence(COPIER)
  :: skip
  fi
}

inline find() {
  load(COPIER, KEY + entry, ACQUIRE, word);
  valid = word == OUR_KEY
}

inline follow_growth() { load(COPIER, MASK, RELAXED, entry) }

inline find_region() {
  find();
  if
  :: !valid -> follow_growth(); find()
  :: else
  fi;
  if
  :: valid ->
    load(COPIER, GRANT + entry, RELAXED, grant);
    acquire_fence(COPIER);
#ifndef BROKEN_NO_RECHECK
    load(COPIER, KEY + entry, RELAXED, word);
    valid = word == OUR_KEY
#endif
  :: else
  fi
}

inline hold() {
  store(COPIER, TARGET, RELEASE, OUR_KEY);
  perhaps_stopped();
#ifndef BROKEN_NO_HOLD_FENCE
  full_fence(COPIER);
#endif
  find()
}

inline process_vm_writev() {
  load(COPIER, IOV_LEN, RELAXED, word);
  if
  :: word -> atomic { assert(!freed && grant == 0); store(COPIER, REGION, RELAXED, 1) }
  :: else
  fi
}

inline copy() {
  store(COPIER, IOV_LEN, RELAXED, 1);
  perhaps_stopped();
  hold();
  perhaps_stopped();
  if
  :: valid -> process_vm_writev()
  :: else
  fi;
  perhaps_stopped();
  store(COPIER, TARGET, RELEASE, 0)
}

active proctype copier() {
  byte copies, entry, word, grant;
  bool valid, was_stopped;
  registered;
  for (copies : 1 .. COPIES) {
    find_region();
    /* A grant may be kept while other accesses follow the table's growth. */
    if
    :: follow_growth()
    :: skip
    fi;
    if
    :: valid -> copy()
    :: else
    fi;
    atomic { word = 0; grant = 0; valid = false }
  }
}

inline insert(key, granted) {
  store(OWNER, GRANT, RELAXED, granted);
  store(OWNER, KEY, RELEASE, key)
}

inline grow() {
  store(OWNER, KEY + 1, RELEASE, OUR_KEY);
  store(OWNER, KEY, RELAXED, 0);
  store(OWNER, MASK, RELAXED, 1);
  full_fence(OWNER)
}

inline erase() {
  store(OWNER, KEY + latest(MASK), RELAXED, 0);
#ifndef BROKEN_NO_ERASE_FENCE
  full_fence(OWNER)
#endif
}

/* cancel_copy(), and then look_at_copy() until the copy is not under way. */
inline revoke() {
  load(OWNER, TARGET, ACQUIRE, busy);
#ifndef BROKEN_NO_CANCEL
  if
  :: busy -> store(OWNER, IOV_LEN, SEQ_CST, 0)
  :: else
  fi;
#endif
  do
  :: busy && !stopped -> load(OWNER, STOPPED, SEQ_CST, stopped); load(OWNER, TARGET, ACQUIRE, busy)
  :: else -> break
  od
}

active proctype owner() {
  bool busy, stopped;
  atomic { insert(OUR_KEY, 0); registered = true };
  if
  :: grow(); insert(OTHER_KEY, 1)
  :: skip
  fi;
  erase();
  revoke();
  /* What was copied must also be visible by now, or it could appear later. */
  atomic { freed = true; assert(seen[OWNER].at[REGION] == memory[REGION].newest) }
}
