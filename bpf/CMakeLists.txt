find_program(BPF_CLANG NAMES clang-19 clang REQUIRED)
find_program(BPFTOOL bpftool PATHS /usr/sbin REQUIRED)

set(object ${CMAKE_CURRENT_BINARY_DIR}/sensor.bpf.o)
set(skeleton ${PROJECT_BINARY_DIR}/generated/agent/sensor.skel.h)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated/agent)

# The flags are in a file so that clang-tidy reads the same ones.
add_custom_command(
  OUTPUT ${skeleton}
  COMMAND ${BPF_CLANG} @bpf/flags.txt -MD -MT ${skeleton} -MF ${object}.d
          -I${PROJECT_SOURCE_DIR} -c ${CMAKE_CURRENT_SOURCE_DIR}/sensor.bpf.c -o ${object}
  # Linking drops the DWARF, and keeps the BTF.
  COMMAND ${BPFTOOL} gen object ${object}.linked ${object}
  COMMAND ${BPFTOOL} gen skeleton ${object}.linked name sensor_bpf > ${skeleton}.new
  COMMAND ${CMAKE_COMMAND} -E rename ${skeleton}.new ${skeleton}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  DEPENDS sensor.bpf.c flags.txt
  DEPFILE ${object}.d
  COMMENT "Building the sensor")
add_custom_target(sensor DEPENDS ${skeleton})
