#include "cli/chat/line_editor.h"

#include <clocale>
#include <cstdio>
#include <new>
#include <string_view>

#include "cli/support/console.h"
#include "cli/support/interrupt.h"
#include "cli/support/text.h"

namespace vlm::cli {
namespace {

constexpr int kRememberedLines = 1000;

// Asked to, a terminal puts these marks around what is pasted.
constexpr const char* kMarkPastes = "\x1b[?2004h";
constexpr const char* kStopMarkingPastes = "\x1b[?2004l";
constexpr const char* kPasteStart = "\x1b[200~";
constexpr std::wstring_view kPasteEnd = L"\x1b[201~";

unsigned char insert_paste(EditLine* editor, int) {
  std::wstring text;
  wchar_t previous = 0;
  for (wchar_t letter = 0; !text.ends_with(kPasteEnd); previous = letter) {
    if (el_wgetc(editor, &letter) != 1) return CC_ERROR;
    if (letter != L'\n' || previous != L'\r') text += letter == L'\r' ? L'\n' : letter;
  }
  text.resize(text.size() - kPasteEnd.size());
  el_winsertstr(editor, text.c_str());
  return CC_REFRESH;
}

unsigned char discard_line(EditLine*, int) {
  interrupt();
  return CC_EOF;
}

const char* prompt(EditLine*) { return "> "; }

EditLine* create_editor() {
  // Models read UTF-8, so the editor does too, whatever the environment says.
  std::setlocale(LC_CTYPE, "C.UTF-8");
  // Standard output is for the answers alone.
  return el_init("vlm-run", stdin, stderr, stderr);
}

}  // namespace

LineEditor::LineEditor() : history_(history_init(), history_end), editor_(create_editor(), el_end) {
  if (!history_ || !editor_) throw std::bad_alloc();
  HistEvent event;
  history(history_.get(), &event, H_SETSIZE, kRememberedLines);
  history(history_.get(), &event, H_SETUNIQUE, 1);

  EditLine* editor = editor_.get();
  el_set(editor, EL_EDITOR, "emacs");
  el_set(editor, EL_PROMPT, prompt);
  el_set(editor, EL_HIST, history, history_.get());
  el_set(editor, EL_SIGNAL, 1);
  el_set(editor, EL_ADDFN, "paste", "Insert pasted text", insert_paste);
  el_set(editor, EL_BIND, kPasteStart, "paste", nullptr);
  // While editing, Ctrl-C is a key: a signal that came between two reads would wake neither.
  el_set(editor, EL_SETTY, "-d", "-intr", nullptr);
  el_set(editor, EL_ADDFN, "discard", "Discard the line", discard_line);
  el_set(editor, EL_BIND, "^C", "discard", nullptr);
  // As in a shell; libedit's own bindings differ.
  el_set(editor, EL_BIND, "^R", "em-inc-search-prev", nullptr);
  el_set(editor, EL_BIND, "^W", "ed-delete-prev-word", nullptr);
  el_set(editor, EL_BIND, "\x1b[3~", "ed-delete-next-char", nullptr);
  el_source(editor, nullptr);
}

std::optional<std::string> LineEditor::read() {
  console::send_control(kMarkPastes);
  int count = 0;
  const char* line = el_gets(editor_.get(), &count);
  console::send_control(kStopMarkingPastes);
  if (line == nullptr) {
    console::print("");
    throw_if_interrupted();
    return std::nullopt;
  }
  std::string text(trim(line));
  HistEvent event;
  if (!text.empty()) history(history_.get(), &event, H_ENTER, text.c_str());
  return text;
}

}  // namespace vlm::cli
