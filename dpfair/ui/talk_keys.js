// The arrow keys and a presenter's remote always step through the talk, whichever control has the focus. The listener
// runs before the controls' own, and leaves only a text box its arrow keys.
if (!window.dpfairHasTalkKeys) {
  window.dpfairHasTalkKeys = true;
  const moves = { ArrowLeft: "previous", PageUp: "previous", ArrowRight: "next", PageDown: "next" };
  const step = (event) => {
    const button = document.querySelector(`.st-key-talk-${moves[event.key]} button`);
    const isTyping = event.key.startsWith("Arrow") && event.target.matches("input[type=text]:not([role=combobox])");
    if (!button || isTyping || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    if (event.type === "keydown") button.click();
  };
  window.addEventListener("keydown", step, true);
  window.addEventListener("keyup", step, true);
}
