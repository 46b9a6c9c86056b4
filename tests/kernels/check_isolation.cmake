# Fails if an ISA's objects define a function outside that ISA's namespace. The linker could pick
# such a copy for code that runs on every CPU. Takes NM, ID and OBJECTS.

execute_process(COMMAND ${NM} --defined-only --extern-only ${OBJECTS}
  OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " [TW] [^\n]+" functions "${symbols}")
if(NOT functions)
  message(FATAL_ERROR "found no functions in ${OBJECTS}")
endif()
list(FILTER functions EXCLUDE REGEX "3vlm7kernels[0-9]+${ID}")
if(functions)
  message(FATAL_ERROR "${ID} defines shared functions: ${functions}")
endif()
