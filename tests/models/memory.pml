/* C++ atomics for two threads, as weak as on Arm and POWER: a load may return any store that the
 * thread is not yet bound to have seen past. Each location keeps its history. A view gives, for each
 * location, the oldest store that may still be read; only release, acquire and fences pass views on.
 * Not modelled: a load that reads a store from later in the run, and two racing stores that take
 * effect against the order in which they ran.
 *
 * Define LOCATIONS and HISTORY first. Every location starts as 0.
 */
#define RELAXED 0
#define ACQUIRE 1
#define RELEASE 1
#define SEQ_CST 2

typedef View { byte at[LOCATIONS] }
typedef Location { byte newest; byte value[HISTORY]; View released[HISTORY] }

Location memory[LOCATIONS];
View seen[2];    /* binds the thread's loads */
View pending[2]; /* binds them after its next acquire fence */
View fenced[2];  /* as of its last full fence: what its relaxed stores release */
View total;      /* binds seq_cst loads and fences */
hidden byte place, other, age, dead;
byte chosen;

#define latest(l) memory[l].value[memory[l].newest]

inline join(into, from) {
  for (place : 0 .. LOCATIONS - 1) {
    into.at[place] = (from.at[place] > into.at[place] -> from.at[place] : into.at[place])
  }
}

/* Drops the stores that neither thread can read any more, so that equal states look equal. */
#define survives (age + dead <= memory[other].newest)
#define rebase(view) view.at[other] = (view.at[other] > dead -> view.at[other] - dead : 0)
inline forget() {
  for (other : 0 .. LOCATIONS - 1) {
    dead = (seen[0].at[other] < seen[1].at[other] -> seen[0].at[other] : seen[1].at[other]);
    if
    :: dead ->
      for (age : 0 .. memory[other].newest) {
        memory[other].value[age] = (survives -> memory[other].value[age + dead] : 0);
        for (place : 0 .. LOCATIONS - 1) {
          memory[other].released[age].at[place] =
              (survives -> memory[other].released[age + dead].at[place] : 0)
        }
      };
      memory[other].newest = memory[other].newest - dead;
      for (place : 0 .. LOCATIONS - 1) {
        for (age : 0 .. memory[place].newest) { rebase(memory[place].released[age]) }
      };
      for (age : 0 .. 1) { rebase(seen[age]); rebase(pending[age]); rebase(fenced[age]) };
      rebase(total)
    :: else
    fi
  };
  skip
}

inline observe(t, l, order, result) {
  result = memory[l].value[chosen];
  seen[t].at[l] = chosen;
  if
  :: order == RELAXED -> join(pending[t], memory[l].released[chosen])
  :: else -> join(seen[t], memory[l].released[chosen])
  fi
}

/* A history that is too short is an index error, so it cannot hide a run. */
inline append(t, l, order, new) {
  memory[l].newest++;
  latest(l) = new;
  seen[t].at[l] = memory[l].newest;
  if
  :: order == RELAXED -> join(memory[l].released[memory[l].newest], fenced[t])
  :: else -> join(memory[l].released[memory[l].newest], seen[t])
  fi;
  total.at[l] = (order == SEQ_CST -> memory[l].newest : total.at[l])
}

inline load(t, l, order, result) {
  atomic {
    chosen = (order == SEQ_CST && total.at[l] > seen[t].at[l] -> total.at[l] : seen[t].at[l]);
    do
    :: chosen < memory[l].newest -> chosen++
    :: break
    od;
    skip;
    d_step { observe(t, l, order, result); chosen = 0; forget() }
  }
}

/* The skip is there because Spin refuses a jump to a d_step. */
inline store(t, l, order, new) { atomic { skip; d_step { append(t, l, order, new) } } }

/* Always seq_cst. On a word of one bit, fetch_or is an exchange with 1. */
inline exchange(t, l, new, result) {
  d_step {
    chosen = memory[l].newest;
    observe(t, l, SEQ_CST, result);
    append(t, l, SEQ_CST, new);
    chosen = 0;
    forget()
  }
}

inline acquire_fence(t) { d_step { join(seen[t], pending[t]); skip } }

inline full_fence(t) {
  d_step {
    join(seen[t], pending[t]);
    join(seen[t], total);
    join(total, seen[t]);
    join(fenced[t], seen[t]);
    skip
  }
}
