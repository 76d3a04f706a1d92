// Streamlit keeps the choice of light or dark under the path that a tab first opened, so a reload on another page
// loses it. This copies the choice to every page's path whenever the tab is left.
if (!window.dpfairKeepsTheme) {
  window.dpfairKeepsTheme = true;
  const opened = new URL(performance.getEntriesByType("navigation")[0].name).pathname;
  const folder = opened.slice(0, opened.lastIndexOf("/") + 1);
  const keyOf = (path) => `stActiveTheme-${path}-v2`;
  const copyTheme = () => {
    const theme = localStorage.getItem(keyOf(opened));
    if (theme) {
      for (const page of PAGES) localStorage.setItem(keyOf(folder + page), theme);
    }
  };
  window.addEventListener("pagehide", copyTheme);
  window.addEventListener("blur", copyTheme);
}
