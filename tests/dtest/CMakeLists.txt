opendat_add_program(dtest call_times.cpp main.cpp plan.cpp results.cpp transfers.cpp)
