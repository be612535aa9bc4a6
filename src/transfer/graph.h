#pragma once

// Which transfers feed which: one feeds another if it may write the table whose changefeed the other reads,
// or if it publishes to the outside topic that the other reads.

#include <string_view>
#include <vector>

#include "catalog/catalog.h"

namespace freshet {

// Whether the transfer may write the table: its target, or any under its DIRECTORY.
bool MayWrite(const TransferDef& transfer, std::string_view table_path);
// The transfers that read the topic, or read a changefeed of a table that such a transfer writes, and so on.
std::vector<const TransferDef*> TransfersFedBy(const Schema& schema, std::string_view topic_path);
// All, or `only` and its feeders, each after all that feed it. Throws if they form a cycle.
std::vector<const TransferDef*> InDependencyOrder(const Schema& schema, std::string_view only = {});

}  // namespace freshet
