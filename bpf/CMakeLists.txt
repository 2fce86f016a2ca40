find_program(BPF_CLANG NAMES clang-19 clang REQUIRED)
find_program(BPFTOOL bpftool PATHS /usr/sbin REQUIRED)
# BPF is a target of its own, so the compiler must be told whose system calls these are.
set(architecture -idirafter ${CMAKE_SYSROOT}/usr/include/${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  list(APPEND architecture -D__TARGET_ARCH_arm64 -D__aarch64__ --sysroot=${CMAKE_SYSROOT}/)
endif()
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated/sensor)

foreach(name canary sensor)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.bpf.o)
  set(skeleton ${PROJECT_BINARY_DIR}/generated/sensor/${name}.skel.h)
  # The flags are in a file so that clang-tidy reads the same ones.
  add_custom_command(
    OUTPUT ${skeleton}
    COMMAND ${BPF_CLANG} @bpf/flags.txt ${architecture} -MD -MT ${skeleton} -MF ${object}.d
            -I${PROJECT_SOURCE_DIR} -c ${CMAKE_CURRENT_SOURCE_DIR}/${name}.bpf.c -o ${object}
    # Linking drops the DWARF, and keeps the BTF.
    COMMAND ${BPFTOOL} gen object ${object}.linked ${object}
    COMMAND ${BPFTOOL} gen skeleton ${object}.linked name ${name}_bpf > ${skeleton}.new
    COMMAND ${CMAKE_COMMAND} -E rename ${skeleton}.new ${skeleton}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    DEPENDS ${name}.bpf.c flags.txt
    DEPFILE ${object}.d
    COMMENT "Building the ${name}")
  list(APPEND skeletons ${skeleton})
endforeach()
add_custom_target(sensor-programs DEPENDS ${skeletons})
