# Fails unless LIBRARY exports exactly the functions that the files matching HEADERS declare.

file(GLOB headers ${HEADERS})
execute_process(COMMAND ${CMAKE_COMMAND} -E cat ${headers}
                OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "\nVLM_API [^(]+" declared "${text}")
list(TRANSFORM declared REPLACE ".*[ \n]" "")
list(SORT declared)

execute_process(COMMAND ${NM} --dynamic --defined-only ${LIBRARY}
                OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[^ \n]+\n" exported "${symbols}")
list(TRANSFORM exported STRIP)
list(SORT exported)

if(NOT declared OR NOT declared STREQUAL exported)
  message(FATAL_ERROR "Declared: ${declared}\nExported: ${exported}")
endif()
