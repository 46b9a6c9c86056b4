#pragma once

#include <QWidget>
#include <optional>

#include "assistant.h"
#include "picture.h"

class PictureView;
class QLabel;
class QLineEdit;
class QPlainTextEdit;
class QProgressBar;
class QPushButton;

class Window : public QWidget {
  Q_OBJECT

 public:
  explicit Window(const QString& model);

 protected:
  void dragEnterEvent(QDragEnterEvent* event) override;
  void dropEvent(QDropEvent* event) override;
  /// Takes a pasted picture before a text field sees the keys.
  bool eventFilter(QObject* watched, QEvent* event) override;

 private:
  void lay_out();
  bool take_picture(const QMimeData* offer);
  void ask();
  void show_progress(const QString& activity, int done, int total);
  void append_answer(const QString& text);
  void finish(const QString& outcome);
  void update_controls();

  // Qt deletes these with the window.
  PictureView* view_;
  QLineEdit* question_;
  QPushButton* ask_;
  QPushButton* cancel_;
  QPlainTextEdit* answer_;
  QLabel* status_;
  QProgressBar* progress_;

  std::optional<Picture> picture_;
  bool busy_ = false;
  Assistant assistant_;
};
