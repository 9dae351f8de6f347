# Compiles cpp/src/kernels once per instruction set and adds the objects to the library.

set(flags_baseline "")
set(flags_avx2 -mavx2 -mfma)
set(flags_avx512 -mavx512f -mavx512dq -mavx512vl -mfma)

if(NOT "baseline" IN_LIST ORTHOFIT_ISAS)
  message(FATAL_ERROR "ORTHOFIT_ISAS must include baseline")
endif()
file(GLOB kernel_sources CONFIGURE_DEPENDS cpp/src/kernels/*.cpp)
# GCC 12 can rewrite a loop over a two-dimensional array so that its addresses count from a null
# pointer. It then takes the function for one without effects, and drops the calls to it.
set_source_files_properties(cpp/src/kernels/mode_lanes.cpp cpp/src/kernels/decay_lanes.cpp PROPERTIES
  COMPILE_OPTIONS -fno-delete-null-pointer-checks)

foreach(isa IN LISTS ORTHOFIT_ISAS)
  if(NOT DEFINED flags_${isa})
    message(FATAL_ERROR "ORTHOFIT_ISAS has '${isa}'; the choices are baseline, avx2 and avx512")
  endif()
  set(target orthofit_kernels_${isa})
  add_library(${target} OBJECT ${kernel_sources})
  orthofit_configure(${target})
  target_include_directories(${target} PRIVATE cpp/include cpp/src)
  target_compile_definitions(${target} PRIVATE ORTHOFIT_KERNEL_ISA=${isa})
  # Optimised and outside LTO in every build type, so that no shared inline function is emitted
  # with wide instructions. The loops are vectorised by hand. Each function starts on a cache line,
  # so that its speed does not depend on where the linker puts it.
  target_compile_options(${target} PRIVATE ${flags_${isa}}
    -O2 -fno-lto -fno-exceptions -fno-strict-aliasing -fno-tree-vectorize -ffp-contract=fast
    -falign-functions=64)
  set_target_properties(${target} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
  target_sources(orthofit PRIVATE $<TARGET_OBJECTS:${target}>)
  string(TOUPPER ${isa} upper)
  target_compile_definitions(orthofit PRIVATE ORTHOFIT_HAS_${upper})
endforeach()
