#include "assistant.h"

#include <array>

Assistant::Assistant(const QString& model) : model_(model.toUtf8()) {}

Assistant::~Assistant() {
  cancel();
  worker_.waitForDone();
}

void Assistant::ask(const Picture& picture, const QString& question) {
  cancel_.reset();
  worker_.start([this, picture, question] {
    try {
      emit finished(answer(picture, question.toUtf8()));
    } catch (const std::exception& error) {
      emit finished(QString::fromUtf8(error.what()));
    }
  });
}

const vlm::Engine& Assistant::engine() {
  if (!engine_) {
    emit progressed(tr("Loading the model"), 0, 0);
    vlm::EngineOptions options;
    options.model = model_.constData();
    engine_.emplace(options);
  }
  return *engine_;
}

QString Assistant::answer(const Picture& picture, const QByteArray& question) {
  const std::array parts{picture.part(), vlm_text_part(question.constData())};
  const vlm_message message = vlm::message("user", parts);
  vlm::Request request;
  request.messages = &message;
  request.message_count = 1;
  request.cancel = cancel_.get();

  vlm::Callbacks callbacks;
  callbacks.on_text = [this](std::string_view text) {
    emit wrote(QString::fromUtf8(text.data(), std::ssize(text)));
  };
  callbacks.on_progress = [this](vlm_phase phase, std::int64_t done, std::int64_t total) {
    report(phase, static_cast<int>(done), static_cast<int>(total));
  };

  const vlm::Result result = engine().generate(request, callbacks);
  switch (result->finish_reason) {
    case VLM_FINISH_CANCELLED: return tr("Cancelled");
    case VLM_FINISH_LENGTH: return tr("Cut short at %1 tokens").arg(result->token_count);
    default: return tr("Answered in %1 s").arg(result->first_token_s + result->decode_s, 0, 'f', 1);
  }
}

void Assistant::report(vlm_phase phase, int done, int total) {
  switch (phase) {
    case VLM_PHASE_IMAGE_DECODE: emit progressed(tr("Opening the picture"), done, total); break;
    case VLM_PHASE_ENCODE: emit progressed(tr("Looking at the picture"), done, total); break;
    case VLM_PHASE_PREFILL: emit progressed(tr("Reading the question"), done, total); break;
    case VLM_PHASE_GENERATE: emit progressed(tr("Answering"), 0, 0); break;
  }
}
