#pragma once

#include <boost/json/object.hpp>

#include "storage/records/audit_record.h"

namespace dogear::admin {

boost::json::object audit_row(const storage::AuditRecord& entry);

}  // namespace dogear::admin
