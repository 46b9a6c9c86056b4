#include "window.h"

#include <QBoxLayout>
#include <QClipboard>
#include <QDropEvent>
#include <QGuiApplication>
#include <QLabel>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QProgressBar>
#include <QPushButton>

#include "picture_view.h"

Window::Window(const QString& model)
    : view_(new PictureView),
      question_(new QLineEdit(tr("Describe this picture."))),
      ask_(new QPushButton(tr("Ask"))),
      cancel_(new QPushButton(tr("Cancel"))),
      answer_(new QPlainTextEdit),
      status_(new QLabel),
      progress_(new QProgressBar),
      assistant_(model) {
  setWindowTitle(tr("Picture chat"));
  setAcceptDrops(true);
  lay_out();
  question_->setAcceptDrops(false);
  question_->installEventFilter(this);
  question_->setFocus();
  answer_->setAcceptDrops(false);
  answer_->installEventFilter(this);
  answer_->setReadOnly(true);
  // The buttons have Enter and Escape, so the keys can stay with the text fields.
  ask_->setFocusPolicy(Qt::NoFocus);
  cancel_->setFocusPolicy(Qt::NoFocus);
  cancel_->setShortcut(QKeySequence::Cancel);
  status_->setTextFormat(Qt::PlainText);  // An error may quote a file's name.
  status_->setWordWrap(true);

  connect(question_, &QLineEdit::textChanged, this, &Window::update_controls);
  connect(question_, &QLineEdit::returnPressed, ask_, &QPushButton::click);
  connect(ask_, &QPushButton::clicked, this, &Window::ask);
  connect(cancel_, &QPushButton::clicked, &assistant_, &Assistant::cancel);
  connect(&assistant_, &Assistant::progressed, this, &Window::show_progress);
  connect(&assistant_, &Assistant::wrote, this, &Window::append_answer);
  connect(&assistant_, &Assistant::finished, this, &Window::finish);
  update_controls();
}

void Window::lay_out() {
  auto* asking = new QHBoxLayout;
  asking->addWidget(question_);
  asking->addWidget(ask_);
  asking->addWidget(cancel_);
  auto* state = new QHBoxLayout;
  state->addWidget(status_, 1);
  state->addWidget(progress_, 1);
  auto* conversation = new QVBoxLayout;
  conversation->addLayout(asking);
  conversation->addWidget(answer_);
  conversation->addLayout(state);
  auto* whole = new QHBoxLayout(this);
  whole->addWidget(view_, 2);
  whole->addLayout(conversation, 3);
  resize(820, 400);
}

void Window::dragEnterEvent(QDragEnterEvent* event) {
  if (!busy_ && Picture::is_in(event->mimeData())) event->accept();
}

void Window::dropEvent(QDropEvent* event) {
  // After a move, a file manager could delete the file.
  event->setDropAction(Qt::CopyAction);
  event->setAccepted(take_picture(event->mimeData()));
}

bool Window::eventFilter(QObject* /*watched*/, QEvent* event) {
  return event->type() == QEvent::KeyPress &&
         static_cast<QKeyEvent*>(event)->matches(QKeySequence::Paste) &&
         take_picture(QGuiApplication::clipboard()->mimeData());
}

bool Window::take_picture(const QMimeData* offer) {
  if (busy_) return false;
  std::optional<Picture> picture = Picture::from(offer);
  if (!picture) return false;
  answer_->clear();
  status_->clear();
  view_->set_picture(*picture);
  picture_ = std::move(picture);
  update_controls();
  return true;
}

void Window::ask() {
  answer_->clear();
  status_->clear();
  busy_ = true;
  update_controls();
  assistant_.ask(*picture_, question_->text());
}

void Window::show_progress(const QString& activity, int done, int total) {
  status_->setText(activity);
  progress_->setMaximum(total);
  progress_->setValue(done);
}

void Window::append_answer(const QString& text) {
  answer_->moveCursor(QTextCursor::End);
  answer_->insertPlainText(text);
}

void Window::finish(const QString& outcome) {
  status_->setText(outcome);
  busy_ = false;
  update_controls();
}

void Window::update_controls() {
  ask_->setEnabled(!busy_ && picture_.has_value() && !question_->text().trimmed().isEmpty());
  cancel_->setEnabled(busy_);
  progress_->setVisible(busy_);
}
