import { startDrawingPage } from "./drawing-page.js";
import { startFilePage } from "./file-page.js";

const tabs = document.querySelectorAll("nav button");
for (const chosen of tabs) {
  chosen.addEventListener("click", () => {
    for (const tab of tabs) {
      tab.setAttribute("aria-current", tab === chosen);
      document.getElementById(tab.dataset.page).hidden = tab !== chosen;
    }
  });
}

// Absent on a page that is served with neither HTTPS nor from this device.
navigator.serviceWorker?.register("service-worker.js");
startFilePage();
startDrawingPage().catch((error) => {
  const proof = document.getElementById("proof");
  proof.textContent = "Cannot start";
  proof.className = "chip bad";
  document.getElementById("advice").textContent = error.message;
});
