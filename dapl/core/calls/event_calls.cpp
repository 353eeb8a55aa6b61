// The calls on EVDs and CNOs.
#include "dapl/core/calls/calls.hpp"
#include "dapl/core/events/cno.hpp"
#include "dapl/core/events/evd_take.hpp"

namespace dapl {
namespace {

constexpr unsigned kAllStreams =
    unsigned{DAT_EVD_DEFAULT_FLAG} | DAT_EVD_SOFTWARE_FLAG | DAT_IB_EVD_EXTENSION_FLAG;

template <typename T, typename Body>
[[gnu::noinline]] DAT_RETURN run_wait(const char* call, DAT_HANDLE handle, Body body) {
  try {
    return in_group<T, Stay::Any>(call, body, handle);
  } catch (const std::exception& error) {
    return report(call, error);
  }
}

// As `locally_with`, for a call that pthread_cancel may end and that checks its own cancellation
// state. Asynchronous cancellation, which MVAPICH2 uses, would abort the program or leave the lock
// held. It can still strike in this function, which must therefore have no destructor or handler.
template <typename T, typename Body>
DAT_RETURN waiting_with(const char* call, DAT_HANDLE handle, Body body) {
  int type = PTHREAD_CANCEL_DEFERRED;
  pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &type);
  const DAT_RETURN code = run_wait<T>(call, handle, body);
  if (type != PTHREAD_CANCEL_DEFERRED) pthread_setcanceltype(type, nullptr);
  return code;
}

DAT_RETURN evd_create(DAT_IA_HANDLE handle, DAT_COUNT length, DAT_CNO_HANDLE cno,
                      DAT_EVD_FLAGS streams, DAT_EVD_HANDLE* created) {
  return with<Ia>("dat_evd_create", handle, [&](Ia& ia) {
    Cno* const notified = ia.objects().get_optional<Cno>(cno, DAT_INVALID_HANDLE_CNO);
    const auto flags = static_cast<unsigned>(streams);
    require(flags != 0 && (flags & ~kAllStreams) == 0, bad_argument(4),
            "the flags must be DAT_EVD_*_FLAG values");
    DAT_EVD_HANDLE& result = output(created, 5);
    Evd& evd = ia.objects().create<Evd>(length, flags);
    try {
      const support::Joined joined(evd.lock());
      evd.set_cno(notified);
    } catch (const std::exception&) {
      ia.objects().destroy(evd);
      throw;
    }
    result = evd.handle();
    ia.count(DCNT_IA_EVD_CREATE);
  });
}

DAT_RETURN evd_query(DAT_EVD_HANDLE handle, DAT_EVD_PARAM_MASK /*mask*/,
                     DAT_EVD_PARAM* parameters) {
  return query_object<Evd>("dat_evd_query", handle, parameters);
}

DAT_RETURN evd_modify_cno(DAT_EVD_HANDLE handle, DAT_CNO_HANDLE cno) {
  return with<Evd>("dat_evd_modify_cno", handle, [&](Evd& evd) {
    evd.set_cno(evd.ia().objects().get_optional<Cno>(cno, DAT_INVALID_HANDLE_CNO));
  });
}

DAT_RETURN evd_enable(DAT_EVD_HANDLE handle) {
  return with<Evd>("dat_evd_enable", handle, [](Evd& evd) { evd.set_enabled(true); });
}

DAT_RETURN evd_disable(DAT_EVD_HANDLE handle) {
  return with<Evd>("dat_evd_disable", handle, [](Evd& evd) { evd.set_enabled(false); });
}

DAT_RETURN evd_set_unwaitable(DAT_EVD_HANDLE handle) {
  return with<Evd>("dat_evd_set_unwaitable", handle, [](Evd& evd) { evd.set_waitable(false); });
}

DAT_RETURN evd_clear_unwaitable(DAT_EVD_HANDLE handle) {
  return with<Evd>("dat_evd_clear_unwaitable", handle, [](Evd& evd) { evd.set_waitable(true); });
}

DAT_RETURN evd_resize(DAT_EVD_HANDLE handle, DAT_COUNT length) {
  return with<Evd>("dat_evd_resize", handle, [&](Evd& evd) { evd.resize(length); });
}

DAT_RETURN evd_post_se(DAT_EVD_HANDLE handle, const DAT_EVENT* event) {
  return locally_with<Evd>("dat_evd_post_se", handle, [&](Evd& evd) {
    require(evd.takes(DAT_EVD_SOFTWARE_FLAG), failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE1),
            "the EVD lacks DAT_EVD_SOFTWARE_FLAG");
    require(output(event, 2).event_number == DAT_SOFTWARE_EVENT, bad_argument(2),
            "the event's number must be DAT_SOFTWARE_EVENT");
    DAT_EVENT posted{};
    posted.event_number = DAT_SOFTWARE_EVENT;
    posted.event_data.software_event_data = event->event_data.software_event_data;
    return !evd.at_length() && evd.try_post(posted) ? kSuccess : failure(DAT_QUEUE_FULL);
  });
}

// `held`, if given, is the lock that the handle named a moment ago.
template <typename... Held>
[[gnu::hot, gnu::noinline]] DAT_RETURN dequeue_polling(DAT_EVD_HANDLE handle, DAT_EVENT* event,
                                                       Held&... held) {
  const auto dequeue = [event](Evd& evd) {
    return usually(event != nullptr)
               ? evd.dequeue(*event)
               : refuse(bad_argument(2), "dat_evd_dequeue: argument 2 is NULL");
  };
  return in_group<Evd, Stay::Brief>("dat_evd_dequeue", dequeue, handle, held...);
}

[[gnu::hot, gnu::flatten]] DAT_RETURN evd_dequeue(DAT_EVD_HANDLE handle, DAT_EVENT* event) {
  Cell& cell = *static_cast<Cell*>(handle);
  support::Lock& lock = *cell.lock.load(std::memory_order_acquire);
  if (!usually(event != nullptr) || !lock.try_lock_brief()) return dequeue_polling(handle, event);
  if (!cell.holds(Kind::Evd, &lock) || !cell.object<Evd>().dequeue_from_batch(*event))
    return dequeue_polling(handle, event, lock);
  lock.unlock_brief();
  return DAT_SUCCESS;
}

DAT_RETURN evd_wait(DAT_EVD_HANDLE handle, DAT_TIMEOUT timeout, DAT_COUNT threshold,
                    DAT_EVENT* event, DAT_COUNT* more) {
  return waiting_with<Evd>("dat_evd_wait", handle, [&](Evd& evd) {
    DAT_EVENT& result = output(event, 4);
    return evd.wait(timeout, threshold, result, output(more, 5));
  });
}

DAT_RETURN evd_free(DAT_EVD_HANDLE handle) {
  return with<Evd>("dat_evd_free", handle, [](Evd& evd) {
    const DAT_RETURN in_use = failure(DAT_INVALID_STATE, DAT_INVALID_STATE_EVD_IN_USE);
    require(!evd.in_use(), in_use, "an EP or a service point still uses the EVD");
    require(evd.async_sources.empty(), in_use, "an open IA uses the EVD as its async EVD");
    require(!evd.has_waiter(), failure(DAT_INVALID_STATE, DAT_INVALID_STATE_EVD_WAITER),
            "a thread is waiting on the EVD; wake it with dat_evd_set_unwaitable");
    evd.ia().count(DCNT_IA_EVD_FREE);
    evd.ia().objects().destroy(evd);
  });
}

DAT_RETURN cno_create(DAT_IA_HANDLE handle, DAT_OS_WAIT_PROXY_AGENT agent,
                      DAT_CNO_HANDLE* created) {
  return with<Ia>("dat_cno_create", handle, [&](Ia& ia) {
    DAT_CNO_HANDLE& result = output(created, 3);
    result = ia.objects().create<Cno>(agent, false).handle();
  });
}

DAT_RETURN cno_fd_create(DAT_IA_HANDLE handle, DAT_FD* fd, DAT_CNO_HANDLE* created) {
  return with<Ia>("dat_cno_fd_create", handle, [&](Ia& ia) {
    DAT_FD& descriptor = output(fd, 2);
    DAT_CNO_HANDLE& result = output(created, 3);
    const Cno& cno = ia.objects().create<Cno>(DAT_OS_WAIT_PROXY_AGENT{}, true);
    descriptor = cno.descriptor();
    result = cno.handle();
  });
}

DAT_RETURN cno_modify_agent(DAT_CNO_HANDLE handle, DAT_OS_WAIT_PROXY_AGENT agent) {
  return locally_with<Cno>("dat_cno_modify_agent", handle, [&](Cno& cno) { cno.set_agent(agent); });
}

DAT_RETURN cno_query(DAT_CNO_HANDLE handle, DAT_CNO_PARAM_MASK /*mask*/,
                     DAT_CNO_PARAM* parameters) {
  return query_object<Cno>("dat_cno_query", handle, parameters);
}

DAT_RETURN cno_trigger(DAT_CNO_HANDLE handle, DAT_EVD_HANDLE* evd) {
  return locally_with<Cno>("dat_cno_trigger", handle, [&](Cno& cno) {
    DAT_EVD_HANDLE& result = output(evd, 2);
    result = cno.take_trigger();
  });
}

DAT_RETURN cno_wait(DAT_CNO_HANDLE handle, DAT_TIMEOUT timeout, DAT_EVD_HANDLE* evd) {
  return waiting_with<Cno>("dat_cno_wait", handle,
                           [&](Cno& cno) { return cno.wait(timeout, output(evd, 3)); });
}

DAT_RETURN cno_free(DAT_CNO_HANDLE handle) {
  return repeat_with<Cno>("dat_cno_free", handle, [](Cno& cno) {
    require(!cno.in_use() && !cno.has_sleepers(),
            failure(DAT_INVALID_STATE, DAT_INVALID_STATE_CNO_IN_USE),
            "the CNO still has EVDs or waiting threads");
    if (cno.has_callers()) return false;
    cno.ia().objects().destroy(cno);
    return true;
  });
}

}  // namespace

void add_event_calls(DAT_PROVIDER& table) {
  table.evd_create_func = evd_create;
  table.evd_query_func = evd_query;
  table.evd_modify_cno_func = evd_modify_cno;
  table.evd_enable_func = evd_enable;
  table.evd_disable_func = evd_disable;
  table.evd_set_unwaitable_func = evd_set_unwaitable;
  table.evd_clear_unwaitable_func = evd_clear_unwaitable;
  table.evd_resize_func = evd_resize;
  table.evd_post_se_func = evd_post_se;
  table.evd_dequeue_func = evd_dequeue;
  table.evd_wait_func = evd_wait;
  table.evd_free_func = evd_free;
  table.cno_create_func = cno_create;
  table.cno_fd_create_func = cno_fd_create;
  table.cno_modify_agent_func = cno_modify_agent;
  table.cno_query_func = cno_query;
  table.cno_trigger_func = cno_trigger;
  table.cno_wait_func = cno_wait;
  table.cno_free_func = cno_free;
}

}  // namespace dapl
