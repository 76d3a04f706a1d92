// Streamlit ignores a button's shortcut while any input has the focus, as the Present switch does once it is pressed.
// This lets the arrow keys work from there too, and adds the keys that a presenter's remote control sends.
if (!window.dpfairHasTalkKeys) {
  window.dpfairHasTalkKeys = true;
  const fromSwitch = { ArrowLeft: "previous", ArrowRight: "next" };
  const duringTalk = { PageUp: "previous", PageDown: "next" };
  document.addEventListener("keydown", (event) => {
    let move;
    if (event.target.matches("input[role=switch]")) {
      move = fromSwitch[event.key];
    }
    if (!move && !event.target.matches("input:not([role=switch])") && document.querySelector(".st-key-step")) {
      move = duringTalk[event.key];
    }
    if (move) {
      document.querySelector(`.st-key-talk-${move} button`)?.click();
    }
  });
}
