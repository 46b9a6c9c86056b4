#include "models/layers/residual.h"

#include "models/layers/common.h"

namespace vlm::models {
namespace {

class PlainResidual final : public Residual {
 public:
  void start(const Pass& pass, Index width, FunctionRef<void(Rows)> embed) override {
    rows_ = buffer_.shape(rows_of(pass.spans).size(), width);
    embed(rows_);
  }
  void read(const Pass& pass, Index /*sublayer*/, const RmsNormWeights& norm, Rows input) override {
    normalize(pass.compute, norm, rows_, input);
  }
  void keep_going_on(const Pass& pass) override { rows_ = pass.keep_going_on(rows_); }
  void write(const Pass& /*pass*/, Index /*sublayer*/, FunctionRef<void(Rows)> add) override {
    add(rows_);
  }
  void merge(const Pass& pass, Rows merged) override { copy_rows(pass.compute, rows_, merged); }
  Rows carried() override { return rows_; }

 private:
  RowBuffer buffer_;
  Rows rows_;
};

}  // namespace

std::unique_ptr<Residual> make_plain_residual() { return std::make_unique<PlainResidual>(); }

}  // namespace vlm::models
