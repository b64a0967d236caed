import SwiftUI

struct SettingsPageView: View {
    let page: SettingsPage

    var body: some View {
        emptyNote.navigationTitle(page.title)
    }

    private var emptyNote: some View {
        Text("Nothing to change here.").foregroundStyle(.secondary)
    }
}
