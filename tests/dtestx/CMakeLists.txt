opendat_add_program(dtestx checks.cpp connected.cpp datagrams.cpp main.cpp)
