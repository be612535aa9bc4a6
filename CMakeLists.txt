cmake_minimum_required(VERSION 3.29)
project(Freshet VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers)
if(CMAKE_UNITY_BUILD)
  add_compile_options(-Wno-subobject-linkage)  # GCC takes the included source files for headers.
endif()

include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)
include(cmake/Fuzzing.cmake)

# Lowest first: a directory uses only those above it, and only fmt and the libraries that it names.
freshet_layer(base LIBRARIES mimalloc xxhash)
freshet_layer(types LIBRARIES lz4 absl simdjson)
freshet_layer(yql LIBRARIES absl)
freshet_layer(json LIBRARIES absl re2)
freshet_layer(expr LIBRARIES absl re2 icu openssl xxhash crc32c)
freshet_layer(store LIBRARIES rocksdb crc32c)
freshet_layer(catalog)
freshet_layer(topic)
freshet_layer(cdc LIBRARIES absl)
freshet_layer(table)
freshet_layer(query LIBRARIES duckdb absl json re2)
freshet_layer(transfer LIBRARIES absl)
freshet_layer(connectors LIBRARIES libpq absl rdkafka curl)
freshet_layer(database LIBRARIES absl openssl icu)
freshet_layer(server LIBRARIES absl asio httplib json openssl prometheus)
freshet_layer(client LIBRARIES curl)
freshet_layer(cli LIBRARIES cli11 editline)

# The layers that every message passes through are worth the longer build.
if(CMAKE_CXX_FLAGS MATCHES "-O2")
  foreach(layer types json topic cdc table transfer connectors)
    target_compile_options(freshet_${layer} PRIVATE -O3)
    # Intel's Skylake family does not cache the decoded form of a jump that crosses such a boundary.
    if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
      target_compile_options(freshet_${layer} PRIVATE -Wa,-mbranches-within-32B-boundaries)
    endif()
  endforeach()
elseif(FRESHET_FUZZ)
  foreach(layer base types json)
    target_compile_options(freshet_${layer} PRIVATE -O1)
  endforeach()
endif()

# Clang's own headers declare posix_memalign again, in a way that it accepts only ahead of our definition.
set_source_files_properties(src/base/allocator.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(FRESHET_FUZZ OR CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  target_compile_definitions(freshet_base PRIVATE FRESHET_SANITIZED)
endif()

include(cmake/Console.cmake)

# See src/store/checksum.cpp.
set(checksum _ZN7rocksdb6crc32c6ExtendEjPKcm)
target_link_options(freshet_store INTERFACE LINKER:--undefined=${checksum},--export-dynamic-symbol=${checksum})

# src/query/memory_ceiling.cpp takes the place of these functions of DuckDB.
foreach(function 15DefaultAllocateEPNS_20PrivateAllocatorDataEm 17DefaultReallocateEPNS_20PrivateAllocatorDataEPhmm
                 11DefaultFreeEPNS_20PrivateAllocatorDataEPhm)
  target_link_options(freshet_query INTERFACE LINKER:--export-dynamic-symbol=_ZN6duckdb9Allocator${function})
endforeach()
target_link_libraries(freshet_query PUBLIC ${CMAKE_DL_LIBS})

add_executable(freshet src/cli/main.cpp)
target_link_libraries(freshet PRIVATE freshet_cli)
set_source_files_properties(src/cli/main.cpp PROPERTIES COMPILE_DEFINITIONS FRESHET_VERSION="${PROJECT_VERSION}")
include(cmake/Install.cmake)

enable_testing()
add_subdirectory(tests EXCLUDE_FROM_ALL)
