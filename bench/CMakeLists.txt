# Plain Eigen as its user would build it for this machine. The benchmark loads it with ctypes.
add_library(eigen_peer MODULE EXCLUDE_FROM_ALL eigen_peer.cpp)
target_compile_options(eigen_peer PRIVATE -O3 -march=native)
target_link_libraries(eigen_peer PRIVATE Eigen3::Eigen)
set_target_properties(eigen_peer PROPERTIES PREFIX "" SUFFIX .so)

add_executable(latency EXCLUDE_FROM_ALL latency.cpp)
target_compile_options(latency PRIVATE -O3 -march=native)
target_link_libraries(latency PRIVATE orthofit)
