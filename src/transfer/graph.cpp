#include "transfer/graph.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>

#include "transfer/plan.h"

namespace freshet {
namespace {

// For each transfer, those that feed it.
using Feeders = std::map<const TransferDef*, std::vector<const TransferDef*>>;

Feeders FindFeeders(const Schema& schema) {
  Feeders feeders;
  for (const auto& [path, transfer] : schema.transfers) {
    auto& list = feeders[transfer.get()];
    const TableDef* table = SourceTable(schema, *transfer);
    for (const auto& [other_path, other] : schema.transfers) {
      if (transfer->outside_source && transfer->outside_source == other->outside_target)
        list.push_back(other.get());
      if (table == nullptr) continue;
      // A DIRECTORY may hold the transfer's own source, because no row is ever routed there.
      if (other == transfer ? other->target == table->path : MayWrite(*other, table->path))
        list.push_back(other.get());
    }
  }
  return feeders;
}

}  // namespace

bool MayWrite(const TransferDef& transfer, std::string_view table_path) {
  if (transfer.outside_target) return false;
  if (table_path == transfer.target) return true;
  if (transfer.directory.empty() || table_path.starts_with(kHiddenPrefix)) return false;
  return transfer.directory == "/" || table_path.starts_with(transfer.directory.substr(1) + '/');
}

std::vector<const TransferDef*> InDependencyOrder(const Schema& schema, std::string_view only) {
  const Feeders feeders = FindFeeders(schema);
  std::vector<const TransferDef*> order;
  std::map<const TransferDef*, bool> finished;
  const std::function<void(const TransferDef*)> visit = [&](const TransferDef* transfer) {
    const auto [entry, is_new] = finished.emplace(transfer, false);
    if (!is_new && !entry->second) {
      throw Error{
          .code = SqlState::kInvalidObjectDefinition,
          .message = fmt::format("transfer \"{}\" would feed itself", transfer->path),
          .detail = "Its rows would come back to it through changefeeds or topics, in a cycle without end.",
          .hint = "Write to a table that is not upstream of the source."};
    }
    if (!is_new) return;
    for (const TransferDef* feeder : feeders.at(transfer)) visit(feeder);
    entry->second = true;
    order.push_back(transfer);
  };
  for (const auto& [path, transfer] : schema.transfers) {
    if (only.empty() || path == only) visit(transfer.get());
  }
  return order;
}

std::vector<const TransferDef*> TransfersFedBy(const Schema& schema, std::string_view topic_path) {
  const Feeders feeders = FindFeeders(schema);
  std::vector<const TransferDef*> fed;
  for (const TransferDef* transfer : InDependencyOrder(schema)) {
    if (transfer->source == topic_path ||
        std::ranges::find_first_of(feeders.at(transfer), fed) != feeders.at(transfer).end()) {
      fed.push_back(transfer);
    }
  }
  return fed;
}

}  // namespace freshet
