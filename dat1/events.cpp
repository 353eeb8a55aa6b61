// Events, and the calls on EVDs and CNOs.
#include "dat1/libdat2.hpp"

using namespace dat1;

namespace {

DAT_DTO_COMPLETION_STATUS status_from_v2(v2::DAT_DTO_COMPLETION_STATUS status) {
  return status == v2::DAT_DTO_ERR_LOCAL_MM_ERROR ? DAT_DTO_ERR_LOCAL_PROTECTION
                                                  : static_cast<DAT_DTO_COMPLETION_STATUS>(status);
}

void copy_completion(const v2::DAT_DTO_COMPLETION_EVENT_DATA& from,
                     DAT_DTO_COMPLETION_EVENT_DATA& to) {
  to.ep_handle = from.ep_handle;
  copy_alike(to.user_cookie, from.user_cookie);
  to.status = status_from_v2(from.status);
  to.transfered_length = from.transfered_length;
}

// Every event but an ordinary completion.
void copy_rare_event(const v2::DAT_EVENT& from, DAT_EVENT& to) {
  const v2::DAT_EVENT_DATA& source = from.event_data;
  DAT_EVENT_DATA& data = to.event_data;
  data = {};
  const int number = from.event_number;
  if (number == DAT_RMR_BIND_COMPLETION_EVENT) {
    copy_alike(data.rmr_completion_event_data, source.rmr_completion_event_data);
    data.rmr_completion_event_data.status = status_from_v2(source.rmr_completion_event_data.status);
  } else if (number == DAT_CONNECTION_REQUEST_EVENT) {
    const v2::DAT_CR_ARRIVAL_EVENT_DATA& request = source.cr_arrival_event_data;
    data.cr_arrival_event_data = {.sp_handle = std::bit_cast<DAT_SP_HANDLE>(request.sp_handle),
                                  .local_ia_address_ptr = request.local_ia_address_ptr,
                                  .conn_qual = request.conn_qual,
                                  .cr_handle = request.cr_handle};
  } else if (number >= DAT_CONNECTION_EVENT_ESTABLISHED &&
             number <= DAT_CONNECTION_EVENT_UNREACHABLE) {
    copy_alike(data.connect_event_data, source.connect_event_data);
  } else if (number >= DAT_ASYNC_ERROR_EVD_OVERFLOW &&
             number <= DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR) {
    copy_alike(data.asynch_error_event_data, source.asynch_error_event_data);
  } else if (number == DAT_SOFTWARE_EVENT) {
    copy_alike(data.software_event_data, source.software_event_data);
  } else if (number == v2::DAT_IB_DTO_EVENT) {
    // A 2.0 peer's immediate data uses up a receive. That of a write puts nothing in it.
    to.event_number = DAT_DTO_COMPLETION_EVENT;
    copy_completion(source.dto_completion_event_data, data.dto_completion_event_data);
    if (int{source.dto_completion_event_data.operation} == v2::DAT_IB_DTO_RECV_IMMED) {
      data.dto_completion_event_data.transfered_length = 0;
    }
  } else {
    to.event_number = DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR;
    data.asynch_error_event_data = {.dat_handle = from.evd_handle, .reason = DAT_EVD_OTHER_ERROR};
  }
}

void copy_event(const v2::DAT_EVENT& from, DAT_EVENT& to) {
  copy_alike(to.event_number, from.event_number);
  to.evd_handle = from.evd_handle;
  if (from.event_number == v2::DAT_DTO_COMPLETION_EVENT) [[likely]] {
    copy_completion(from.event_data.dto_completion_event_data,
                    to.event_data.dto_completion_event_data);
  } else {
    copy_rare_event(from, to);
  }
}

}  // namespace

DAT_RETURN dat_evd_create(DAT_IA_HANDLE ia, DAT_COUNT min_length, DAT_CNO_HANDLE cno,
                          DAT_EVD_FLAGS flags, DAT_EVD_HANDLE* evd) {
  const auto streams =
      flags_to_v2<v2::DAT_EVD_FLAGS>(flags, DAT_EVD_DEFAULT_FLAG | DAT_EVD_SOFTWARE_FLAG);
  return CALL_V2(dat_evd_create, ia, min_length, cno, streams, evd);
}

DAT_RETURN dat_evd_query(DAT_EVD_HANDLE evd, DAT_EVD_PARAM_MASK mask, DAT_EVD_PARAM* param) {
  return CALL_V2(dat_evd_query, evd, mask, param);
}

DAT_RETURN dat_evd_resize(DAT_EVD_HANDLE evd, DAT_COUNT min_length) {
  return CALL_V2(dat_evd_resize, evd, min_length);
}

DAT_RETURN dat_evd_free(DAT_EVD_HANDLE evd) { return CALL_V2(dat_evd_free, evd); }

DAT_RETURN dat_evd_dequeue(DAT_EVD_HANDLE evd, DAT_EVENT* event) {
  v2::DAT_EVENT taken;
  const DAT_RETURN code = CALL_V2(dat_evd_dequeue, evd, unless_null(event, taken));
  if (code == DAT_SUCCESS && event != nullptr) copy_event(taken, *event);
  return code;
}

DAT_RETURN dat_evd_wait(DAT_EVD_HANDLE evd, DAT_TIMEOUT timeout, DAT_COUNT threshold,
                        DAT_EVENT* event, DAT_COUNT* remaining) {
  v2::DAT_EVENT taken;
  const DAT_RETURN code =
      CALL_V2(dat_evd_wait, evd, timeout, threshold, unless_null(event, taken), remaining);
  if (code == DAT_SUCCESS && event != nullptr) copy_event(taken, *event);
  return code;
}

DAT_RETURN dat_evd_post_se(DAT_EVD_HANDLE evd, const DAT_EVENT* event) {
  v2::DAT_EVENT posted{};
  if (event != nullptr) {
    copy_alike(posted.event_number, event->event_number);
    copy_alike(posted.event_data.software_event_data, event->event_data.software_event_data);
  }
  return CALL_V2(dat_evd_post_se, evd, unless_null(event, posted));
}

DAT_RETURN dat_evd_set_unwaitable(DAT_EVD_HANDLE evd) {
  return CALL_V2(dat_evd_set_unwaitable, evd);
}

DAT_RETURN dat_evd_clear_unwaitable(DAT_EVD_HANDLE evd) {
  return CALL_V2(dat_evd_clear_unwaitable, evd);
}

DAT_RETURN dat_evd_modify_cno(DAT_EVD_HANDLE evd, DAT_CNO_HANDLE cno) {
  return CALL_V2(dat_evd_modify_cno, evd, cno);
}

DAT_RETURN dat_evd_enable(DAT_EVD_HANDLE evd) { return CALL_V2(dat_evd_enable, evd); }

DAT_RETURN dat_evd_disable(DAT_EVD_HANDLE evd) { return CALL_V2(dat_evd_disable, evd); }

DAT_RETURN dat_cno_create(DAT_IA_HANDLE ia, DAT_OS_WAIT_PROXY_AGENT agent, DAT_CNO_HANDLE* cno) {
  return CALL_V2(dat_cno_create, ia, agent, cno);
}

DAT_RETURN dat_cno_modify_agent(DAT_CNO_HANDLE cno, DAT_OS_WAIT_PROXY_AGENT agent) {
  return CALL_V2(dat_cno_modify_agent, cno, agent);
}

DAT_RETURN dat_cno_query(DAT_CNO_HANDLE cno, DAT_CNO_PARAM_MASK /*mask*/, DAT_CNO_PARAM* param) {
  v2::DAT_CNO_PARAM found{};
  const DAT_RETURN code =
      CALL_V2(dat_cno_query, cno, v2::DAT_CNO_FIELD_ALL, unless_null(param, found));
  if (code != DAT_SUCCESS || param == nullptr) return code;
  *param = {.ia_handle = found.ia_handle, .agent = {}};
  if (found.proxy_type == v2::DAT_PROXY_TYPE_AGENT) copy_alike(param->agent, found.proxy.agent);
  return DAT_SUCCESS;
}

DAT_RETURN dat_cno_free(DAT_CNO_HANDLE cno) { return CALL_V2(dat_cno_free, cno); }

DAT_RETURN dat_cno_wait(DAT_CNO_HANDLE cno, DAT_TIMEOUT timeout, DAT_EVD_HANDLE* evd) {
  return CALL_V2(dat_cno_wait, cno, timeout, evd);
}
