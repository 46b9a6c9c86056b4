#pragma once

#include <QObject>
#include <QString>
#include <QThreadPool>
#include <optional>
#include <vlm/vlm.hpp>

#include "picture.h"

/// Runs a model off the GUI thread. Qt queues its signals back to that thread.
class Assistant : public QObject {
  Q_OBJECT

 public:
  explicit Assistant(const QString& model);
  /// Cancels any question, and waits for it to stop.
  ~Assistant() override;

  /// Returns at once. Ask again only after `finished`. The first question loads the model.
  void ask(const Picture& picture, const QString& question);
  void cancel() { cancel_.set(); }

 signals:
  /// `total` is 0 where the end is not known.
  void progressed(const QString& activity, int done, int total);
  void wrote(const QString& text);
  /// How the question ended: with an answer, cancelled, or with an error's message.
  void finished(const QString& outcome);

 private:
  const vlm::Engine& engine();
  QString answer(const Picture& picture, const QByteArray& question);
  void report(vlm_phase phase, int done, int total);

  QByteArray model_;
  std::optional<vlm::Engine> engine_;
  vlm::Cancel cancel_;
  QThreadPool worker_;
};
