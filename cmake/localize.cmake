# Makes every symbol that OBJECT defines local, apart from vlm_*. Also takes NM and OBJCOPY.

# The static variables of inline functions are "unique", and objcopy makes those local only once
# they are weak. A wildcard would weaken undefined symbols too, so they are listed.
execute_process(COMMAND ${NM} --extern-only --defined-only --format=just-symbols ${OBJECT}
                OUTPUT_VARIABLE names COMMAND_ERROR_IS_FATAL ANY)
string(REGEX REPLACE "\nvlm_[^\n]*" "" names "\n${names}")
file(WRITE ${OBJECT}.local "${names}")
foreach(step weaken localize)
  execute_process(COMMAND ${OBJCOPY} --${step}-symbols=${OBJECT}.local ${OBJECT}
                  COMMAND_ERROR_IS_FATAL ANY)
endforeach()
