cmake_minimum_required(VERSION 3.21)
project(classify LANGUAGES C)

find_package(edgeflow 0.1 REQUIRED)

add_executable(classify classify.c)
target_link_libraries(classify PRIVATE edgeflow::edgeflow)

add_executable(classify_static classify.c)
target_link_libraries(classify_static PRIVATE edgeflow::static)

# It needs a library that was built with EDGEFLOW_TEXT, as it is by default.
add_executable(reply reply.c)
target_link_libraries(reply PRIVATE edgeflow::edgeflow)

# From pixels to a label, and from a sentence to an embedding.
foreach(program label embed)
  add_executable(${program} ${program}.c)
  target_link_libraries(${program} PRIVATE edgeflow::edgeflow)
endforeach()
