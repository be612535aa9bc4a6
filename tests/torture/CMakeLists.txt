file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(torture ${sources})
target_link_libraries(torture PRIVATE freshet_database dependency::rocksdb ${CMAKE_DL_LIBS})

# See wrapped_calls.cpp.
set(open_store _ZN7freshet5StoreC1ERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEERKNS_12StoreOptionsE)
set(write_position _ZN7freshet13WritePositionERNS_10WriteBatchERKNS_11ConsumerDefERKSt6vectorImSaImEE)
target_compile_definitions(torture PRIVATE FRESHET_OPEN_STORE="${open_store}"
                                           FRESHET_WRITE_POSITION="${write_position}")
target_link_options(torture PRIVATE LINKER:--wrap=${open_store},--wrap=${write_position})

add_dependencies(tests torture)
add_test(NAME torture COMMAND torture --one-in 61 --seed 1)
