import SwiftUI

struct SettingsView: View {
    @Environment(AppState.self) private var state
    @Environment(Preferences.self) private var preferences

    private var settingsTitle: LocalizedStringKey { "Settings" }

    var body: some View {
        NavigationStack {
            List {
                reminderToggle
                sortToggle
                upgradeRow
                ForEach(SettingsPage.allCases, id: \.self) { page in
                    NavigationLink(page.title) { SettingsPageView(page: page) }
                }
                aboutRow
            }
            .navigationTitle(settingsTitle)
        }
    }

    private var reminderToggle: some View {
        Toggle("Daily reminder", isOn: Bindable(preferences).dailyReminder)
            .accessibilityIdentifier("daily_reminder")
    }

    private var sortToggle: some View {
        Toggle("Sort by name", isOn: Bindable(preferences).sortByName)
            .accessibilityIdentifier("sort_by_name")
    }

    private var upgradeRow: some View {
        Button("Upgrade to Pro") {
            state.showsPaywall = true
        }
    }

    private var aboutRow: some View {
        NavigationLink("About") { AboutView() }
    }
}
