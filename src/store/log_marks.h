#pragma once

// RocksDB keeps several logs at times, and opens without the commits of one that someone has deleted. So each
// log N.log has an empty file N.mark, made after it and deleted before it. A folder's names change in order,
// so no crash leaves a mark without its log. A log needs no mark: those of a backup have none.

#include <rocksdb/env.h>

#include <string>
#include <vector>

namespace freshet {

// The default environment, but for keeping the marks.
rocksdb::Env& LogMarkingEnv();

// The names of the logs in `folder` that only their marks are left of. The store may be open.
std::vector<std::string> MissingLogs(const std::string& folder);

}  // namespace freshet
