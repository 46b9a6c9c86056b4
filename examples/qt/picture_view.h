#pragma once

#include <QFrame>
#include <QImage>
#include <QString>

#include "picture.h"

/// Shows a picture as large as fits, or else a line of text.
class PictureView : public QFrame {
  Q_OBJECT

 public:
  PictureView();

  void set_picture(const Picture& picture);

 protected:
  void paintEvent(QPaintEvent* event) override;

 private:
  QString caption_ = tr("Drop or paste a picture");
  QImage pixels_;
  QImage scaled_;
};
