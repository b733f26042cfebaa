// A Store backed by a NetCDF-4 file.
#include <netcdf.h>

#include <algorithm>
#include <utility>

#include "io/netcdf/module.hpp"
#include "io/netcdf/row_checksum.hpp"

namespace plume::netcdf {
namespace {

static_assert(NC_GLOBAL == Store::Variable{}.id);

nc_type to_netcdf_type(DataType type) {
  constexpr nc_type types[] = {NC_BYTE,  NC_INT,    NC_INT64, NC_UINT64,
                               NC_FLOAT, NC_DOUBLE, NC_STRING};
  return types[static_cast<int>(type)];
}

class FileStore final : public Store {
 public:
  explicit FileStore(const std::filesystem::path& file) : file_(file) {
    check_status(nc_create(file_.get_temporary_path().c_str(), NC_NETCDF4 | NC_CLOBBER, &root_id_));
    check_status(nc_set_fill(root_id_, NC_NOFILL, nullptr));
  }
  ~FileStore() override {
    if (root_id_ >= 0) nc_close(root_id_);
  }

  [[nodiscard]] Variable get_root() const override { return {root_id_}; }
  Variable define_group(const std::string& name) override {
    Variable handle;
    const int status = nc_def_grp(root_id_, name.c_str(), &handle.group);
    check_status(is_already_defined(status) ? nc_inq_grp_ncid(root_id_, name.c_str(), &handle.group)
                                            : status);
    return handle;
  }
  int define_dimension(Variable group, const std::string& name, std::size_t length) override {
    int id = 0;
    const int status = nc_def_dim(group.group, name.c_str(), length, &id);
    check_status(is_already_defined(status) ? nc_inq_dimid(group.group, name.c_str(), &id)
                                            : status);
    return id;
  }
  Variable define_variable(Variable group, const std::string& name, DataType type,
                           const std::vector<int>& dimensions) override {
    const int status =
        nc_def_var(group.group, name.c_str(), to_netcdf_type(type),
                   static_cast<int>(dimensions.size()), dimensions.data(), &group.id);
    check_status(is_already_defined(status) ? nc_inq_varid(group.group, name.c_str(), &group.id)
                                            : status);
    return group;
  }

  void write_attribute(Variable owner, const char* name, std::string_view text) override {
    check_status(nc_put_att_text(owner.group, owner.id, name, text.size(), text.data()));
  }
  void write_attribute(Variable owner, const char* name, DataType type, std::size_t value_count,
                       const void* values) override {
    check_status(
        nc_put_att(owner.group, owner.id, name, to_netcdf_type(type), value_count, values));
  }
  void write_values(Variable variable, const void* values) override {
    check_status(nc_put_var(variable.group, variable.id, values));
  }
  void write_values(Variable variable, std::size_t first_row,
                    const std::vector<std::size_t>& counts, const void* values) override {
    std::vector<std::size_t> start(counts.size());
    start[0] = first_row;
    check_status(nc_put_vara(variable.group, variable.id, start.data(), counts.data(), values));
    row_checksum_ += compute_row_checksum(variable, first_row, counts[0], values);
    row_count_ = std::max(row_count_, first_row + counts[0]);
  }

  void require_space(double bytes) const override { file_.require_space(bytes); }
  void close_file() override { check_status(nc_close(std::exchange(root_id_, -1))); }
  void commit_file() override { file_.commit_file(); }

  // Variables are contiguous, so the metadata is constant from their first write until the summary
  // is written. An unclosed file therefore reopens in its state at the last nc_sync.
  [[nodiscard]] bool is_resumable() const override { return true; }
  PartFile flush_part() override {
    check_status(nc_sync(root_id_));
    PartFile part = file_.publish_part();
    part.row_count = static_cast<std::int64_t>(row_count_);
    part.checksum = row_checksum_;
    return part;
  }
  bool verify_part(const PartFile& part) override {
    const auto path = file_.find_part(part);
    return path && read_row_checksum(*path, part.row_count) == part.checksum;
  }
  void resume_part(const PartFile& part) override {
    close_file();
    file_.resume_part(part, false);
    row_count_ = part.row_count;
    row_checksum_ = part.checksum;
    int reopened_id = 0;
    check_status(nc_open(file_.get_temporary_path().c_str(), NC_WRITE, &reopened_id));
    check_status(nc_set_fill(root_id_ = reopened_id, NC_NOFILL, nullptr));
  }

 private:
  [[nodiscard]] bool is_already_defined(int status) const {
    return status == NC_ENAMEINUSE && file_.is_resumed();
  }
  void check_status(int status) const {
    if (status == NC_EHDFERR)
      file_.throw_write_error("HDF5 reports an error; the disk may be full");
    if (status != NC_NOERR) file_.throw_write_error(nc_strerror(status));
  }

  PendingFile file_;
  int root_id_ = -1;
  std::size_t row_count_ = 0;
  std::uint64_t row_checksum_ = 0;
};

std::unique_ptr<Store> create_store(const std::filesystem::path& file) {
  return std::make_unique<FileStore>(file);
}

}  // namespace

extern "C" const NetcdfModule plume_netcdf = {create_store, read_surrogate};

}  // namespace plume::netcdf
