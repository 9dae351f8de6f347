find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 REQUIRED CONFIG)

file(GLOB binding_sources CONFIGURE_DEPENDS *.cpp)
pybind11_add_module(_core NO_EXTRAS ${binding_sources})
orthofit_configure(_core)
target_link_libraries(_core PRIVATE orthofit)
set_target_properties(orthofit PROPERTIES CXX_VISIBILITY_PRESET hidden)
install(TARGETS _core DESTINATION orthofit COMPONENT python)
